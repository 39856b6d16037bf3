/* Ids, credentials and sessions. */
#include "check.h"
#include <linux/capability.h>
#include <sys/stat.h>

int main(void)
{
	unsigned ids[64] = { 1, -1, 3 }, me = getuid(), group = getgid(), size = 256;
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { 3, 0, 1u << 31 }, { 1, 1u << 31, 0 } };
	struct { uint64_t id, flags, len, ctx_len; char text[224]; } context = { 101, 0, 37, 5, "none" };

	CHECK(getpid, (), "getpid()");
	CHECK(getppid, (), "getppid()");
	CHECK(gettid, (), "gettid()");
	CHECK(getuid, (), "getuid()");
	CHECK(geteuid, (), "geteuid()");
	CHECK(getgid, (), "getgid()");
	CHECK(getegid, (), "getegid()");
	CHECK(getpgrp, (), "getpgrp()");
	CHECK(getpgid, (0), "getpgid(0)");
	CHECK(getsid, (-5), "getsid(-5)");
	CHECK(setpgid, (0, -2), "setpgid(0, -2)");
	CHECK(setsid, (), "setsid()");
	CHECK(setuid, (me), "setuid(%u)", me);
	CHECK(setgid, (-1), "setgid(-1)");
	CHECK(setreuid, (-1, me), "setreuid(-1, %u)", me);
	CHECK(setregid, (group, -1), "setregid(%u, -1)", group);
	CHECK(setresuid, (-1, me, -1), "setresuid(-1, %u, -1)", me);
	CHECK(setresgid, (-1, -1, -1), "setresgid(-1, -1, -1)");
	CHECK(setfsuid, (-1), "setfsuid(-1)");
	CHECK(setfsgid, (group), "setfsgid(%u)", group);
	CHECK(setgroups, (3, ids), "setgroups(3, [1, -1, 3])");
	CHECK(setgroups, (0, ids), "setgroups(0, [])");
	CHECK(setgroups, (0, NULL), "setgroups(0, NULL)");
	CHECK(setgroups, (-1, ids), "setgroups(-1, %p)", ids);
	CHECK(setgroups, (1, UNMAPPED), "setgroups(1, 0x1000)");
	CHECK(setgroups, (1, ids), "setgroups(1, [1])");
	CHECK(getgroups, (64, ids), "getgroups(64, [<*>])");
	CHECK(getgroups, (0, NULL), "getgroups(0, NULL)");
	CHECK(getgroups, (-1, ids), "getgroups(-1, %p)", ids);
	CHECK(getresuid, (ids, ids + 1, ids + 2), "getresuid([%u], [%u], [%u])", me, me, me);
	CHECK(getresgid, (ids, ids + 1, ids + 2), "getresgid([%u], [%u], [%u])", group, group, group);
	CHECK(getresgid, (ids, NULL, UNMAPPED), "getresgid(%p, NULL, 0x1000)", ids);
	umask(022);
	CHECK(umask, (0), "umask(000) = 022");
	CHECK(umask, (0xf01ff), "umask(0777) = 000");

	CHECK(capset, (&header, sets), "capset({version=_LINUX_CAPABILITY_VERSION_3, pid=0}, {effective=1<<CAP_CHOWN|1<<CAP_DAC_OVERRIDE|1<<CAP_MAC_OVERRIDE, permitted=0x80000000 /* CAP_??? */, inheritable=1<<CAP_SETFCAP})");
	header.version = _LINUX_CAPABILITY_VERSION_1;
	CHECK(capset, (&header, sets), "capset({version=_LINUX_CAPABILITY_VERSION_1, pid=0}, {effective=1<<CAP_CHOWN|1<<CAP_DAC_OVERRIDE, permitted=0, inheritable=1<<CAP_SETFCAP})");
	header.version = 5;
	CHECK(capset, (&header, sets), "capset({version=0x5 /* _LINUX_CAPABILITY_VERSION_??? */, pid=0}, {effective=<*>})");
	header.version = 0;
	CHECK(capget, (&header, NULL), "capget({version=0 /* _LINUX_CAPABILITY_VERSION_??? */, pid=0}, NULL)");
	CHECK(capget, (&header, sets), "capget({version=_LINUX_CAPABILITY_VERSION_3, pid=0}, {effective=<*>, permitted=<*>, inheritable=<*>})");
	CHECK(capget, (NULL, UNMAPPED), "capget(NULL, 0x1000)");
	CHECK(capset, (UNMAPPED, sets), "capset(0x1000, %p)", sets);

	CHECK(lsm_set_self_attr, (101, &context, 37, 1), "lsm_set_self_attr(LSM_ATTR_EXEC, {id=LSM_ID_SELINUX, flags=0, len=37, ctx_len=5, ctx=\"\\x6e\\x6f\\x6e\\x65\\x00\"}, 37, 0x1)");
	CHECK(lsm_set_self_attr, (101, &context, 8, 1), "lsm_set_self_attr(LSM_ATTR_EXEC, %p, 8, 0x1)", &context);
	CHECK(lsm_set_self_attr, (101, &context, 32, 1), "lsm_set_self_attr(LSM_ATTR_EXEC, {id=LSM_ID_SELINUX, flags=0, len=37, ctx_len=5}, 32, 0x1)");
	CHECK(lsm_set_self_attr, (1, UNMAPPED, 40, 0), "lsm_set_self_attr(0x1 /* LSM_ATTR_??? */, 0x1000, 40, 0)");
	CHECK(lsm_get_self_attr, (100, &context, &size, 1), "lsm_get_self_attr(LSM_ATTR_CURRENT, {id=LSM_ID_SELINUX}<*>, [256<*>], LSM_FLAG_SINGLE)");
	size = 256;
	CHECK(lsm_get_self_attr, (100, &context, &size, 0), "lsm_get_self_attr(LSM_ATTR_CURRENT, <*>, [256<*>], 0)");
	CHECK(lsm_get_self_attr, (0, NULL, UNMAPPED, 2), "lsm_get_self_attr(LSM_ATTR_UNDEF, NULL, 0x1000, 0x2 /* LSM_FLAG_??? */)");
	size = 256;
	CHECK(lsm_list_modules, (ids, &size, 0), "lsm_list_modules(%s<*>, [256<*>], 0)", ret > 0 ? "[LSM_ID_" : "0x");
	size = 1;
	CHECK(lsm_list_modules, (ids, &size, 0), "lsm_list_modules(%p, [1<*>], 0)", ids);
	CHECK(lsm_list_modules, (ids, &size, 1), "lsm_list_modules(%p, [%u], 0x1)", ids, size);
	CHECK(lsm_list_modules, (NULL, UNMAPPED, 3), "lsm_list_modules(NULL, 0x1000, 0x3)");
}
