//! The bytes that a summary counts, by the marks in the descriptions.

use std::io;

use sysbeam_abi::Abi;
use sysbeam_decode::{Event, Grouping, KeepAll, Pairer, Sink, SummaryOptions};
use sysbeam_stream::testing::Tape;

struct Nowhere;

impl Sink for Nowhere {
    fn event(&mut self, _: Event) {}

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What is read from and written to the file of a request whose result is 7.
fn bytes_of(opcode: &str) -> (u64, u64) {
    let mut requests = Abi::X86_64.table().calls_and_requests();
    let number = requests.find(|it| it.name == format!("IORING_OP_{opcode}")).unwrap().number;
    let options =
        SummaryOptions { grouping: Grouping::File, counts_calls: true, ..Default::default() };
    let mut pairer = Pairer::new(Box::new(Nowhere), Box::new(KeepAll)).with_summary(Some(options));
    pairer
        .feed(Tape::new().request(1, number as i32, &[3]).file(3, "/a").completion(1, 7, 0))
        .unwrap();
    let stats = &pairer.summary().unwrap().groups()[0].rows()[0].stats;
    (stats.bytes_read, stats.bytes_written)
}

#[test]
fn every_request_that_moves_data_counts_its_bytes() {
    for opcode in "READ READ_FIXED READ_MULTISHOT READV READV_FIXED RECV RECV_ZC RECVMSG".split(' ')
    {
        assert_eq!(bytes_of(opcode), (7, 0), "{opcode}");
    }
    let writing =
        "WRITE WRITE_FIXED WRITEV WRITEV_FIXED SEND SEND_ZC SENDMSG SENDMSG_ZC SPLICE TEE";
    for opcode in writing.split(' ') {
        assert_eq!(bytes_of(opcode), (0, 7), "{opcode}");
    }
    assert_eq!(bytes_of("FSYNC"), (0, 0));
}
