/*
 * Which of the followed cgroups, containers and units a thread is in. Each has a number from 1 on.
 * As in records.h, numbers and fields never change meaning.
 */
#pragma once

#include "records.h"

enum service_record_kind { /* u16 */
	RECORD_SERVICE = 96, /* comes just before a thread's fork, exec, signal, event or end */
	RECORD_SERVICE_NAME = 97, /* comes before the number's first use; the name follows, padded with NULs */
};

struct service_record {
	struct header header;
	__u32 service;
	__u32 reserved;
};
