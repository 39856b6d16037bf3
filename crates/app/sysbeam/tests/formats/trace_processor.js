// node trace_processor.js UI_FOLDER TRACE SQL: prints the one text that SQL selects.
// It runs the trace processor of Perfetto's UI, which is WebAssembly and expects a web worker.
const fs = require('fs');
const vm = require('vm');
const [folder, trace, sql] = process.argv.slice(2);

const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const field = (id, bytes) => Buffer.concat([Buffer.from([...varint((id << 3) | 2), ...varint(bytes.length)]), bytes]);
const request = (method, body) => field(1, Buffer.concat([Buffer.from([2 << 3, method]), body]));
const [APPEND, FINALIZE, QUERY, TRACE_DATA, QUERY_ARGS] = [1, 2, 3, 101, 103];

Object.assign(globalThis, {
  self: globalThis,
  process: undefined,
  WorkerGlobalScope: class {},
  location: { href: '' },
  XMLHttpRequest: class {
    open(_, name) { this.response = fs.readFileSync(`${folder}/${name}`); }
    send() {}
  },
});
vm.runInThisContext(fs.readFileSync(`${folder}/engine_bundle.js`, 'utf8'));

setTimeout(() => {
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(bytes) };
  globalThis.onmessage({ data: port });
  const query = Buffer.from(`select '<answer>' || (${sql}) || '</answer>'`);
  port.onmessage({ data: request(APPEND, field(TRACE_DATA, fs.readFileSync(trace))) });
  port.onmessage({ data: request(FINALIZE, Buffer.alloc(0)) });
  port.onmessage({ data: request(QUERY, field(QUERY_ARGS, field(1, query))) });
  const text = Buffer.concat(replies).toString();
  const answer = /<answer>(?!')(.*?)<\/answer>/s.exec(text);
  if (!answer) throw new Error(text);
  console.log(answer[1]);
});
