/* What the walk over a CPython's frames is told, and what it sends. The source makes frames of that. */
#pragma once

struct program_key { /* Tells one run of a program from others. A fork keeps it, and an exec does not. */
	__u64 start_code;
	__u64 end_code;
	__u64 start_stack;
};

struct python_layout { /* The offsets are those of symbols/src/python/offsets.rs. */
	__u64 interpreters; /* the address of the pointer to the first */
	__u16 minor;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_id;
	__u16 thread_frame;
	__u16 thread_c_frame;
	__u16 c_frame_previous;
	__u16 c_frame_frame;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction;
	__u16 frame_mark;
	__u16 code_name;
	__u16 code_file;
	__u16 code_lines;
	__u16 code_first_line;
	__u16 code_instructions;
	__u16 ascii_text;
	__u16 wide_text;
};

struct python_walk { /* Part of a workspace. */
	struct python_layout layout;
	__u64 tls;
	__u64 interpreter;
	__u64 thread;
	__u64 frame;
	__u64 c_frame;
	__u64 file; /* the latest that was sent */
	__u8 copy[320]; /* of the start of a structure. An offset into it is taken modulo 256. */
	__u8 code[320];
};

enum python_payload_kind { /* u16 */
	PAYLOAD_PYTHON_NAME = 0x8010, /* `key` has the bytes of each character, and `python_flag`s */
	PAYLOAD_PYTHON_FILE = 0x8011, /* the same. It is left out if it is that of the frame before. */
	PAYLOAD_PYTHON_FRAME = 0x8012, /* after those two: a `python_frame`, then its table of lines; `key` is its code object */
	PAYLOAD_PYTHON_CALLER = 0x8013, /* the frames before were called from C. `key` is an address in that C frame, or 0. */
	PAYLOAD_PYTHON_CUT = 0x8014,
};

enum python_flag { /* u64 */
	PYTHON_TEXT_IS_CUT = 8,
};

struct python_frame {
	__s32 instruction; /* in bytes; negative before the first */
	__u32 first_line;
	__u32 minor;
	__u32 table_size;
};
