#include "check.h"
#include <linux/keyctl.h>

int main(void)
{
	char buffer[64];
	int key = CHECK(add_key, ("user", "name", "pay", 3, KEY_SPEC_THREAD_KEYRING),
			"add_key(\"user\", \"name\", \"pay\", 3, KEY_SPEC_THREAD_KEYRING)");

	CHECK(add_key, (NULL, UNMAPPED, NULL, 0, -99), "add_key(NULL, " UNMAPPED_TEXT ", NULL, 0, -99)");
	CHECK(request_key, ("user", "name", NULL, 0), "request_key(\"user\", \"name\", NULL, 0)");
	CHECK(request_key, (UNMAPPED, NULL, "info", -3), "request_key(" UNMAPPED_TEXT ", NULL, \"info\", KEY_SPEC_SESSION_KEYRING)");
	if (key > 0) {
		CHECK(keyctl, (KEYCTL_READ, key, buffer, 64), "keyctl(KEYCTL_READ, %d, \"pay\", 64)", key);
		CHECK(keyctl, (KEYCTL_DESCRIBE, key, buffer, 64), "keyctl(KEYCTL_DESCRIBE, %d, \"%s\", 64)", key, buffer);
		CHECK(keyctl, (KEYCTL_UPDATE, key, "new", 3), "keyctl(KEYCTL_UPDATE, %d, \"new\", 3)", key);
		CHECK(keyctl, (KEYCTL_REVOKE, key, 1, 2), "keyctl(KEYCTL_REVOKE, %d)", key);
	}
	CHECK(keyctl, (KEYCTL_READ, 0, buffer, 64), "keyctl(KEYCTL_READ, 0, %p, 64)", buffer);
	CHECK(keyctl, (KEYCTL_SETPERM, 0, 0x01020040), "keyctl(KEYCTL_SETPERM, 0, KEY_POS_VIEW|KEY_USR_READ|0x40)");
	CHECK(keyctl, (KEYCTL_CHOWN, 0, -1, 5), "keyctl(KEYCTL_CHOWN, 0, -1, 5)");
	CHECK(keyctl, (KEYCTL_SEARCH, -1, "user", "none", 0), "keyctl(KEYCTL_SEARCH, KEY_SPEC_THREAD_KEYRING, \"user\", \"none\", 0)");
	CHECK(keyctl, (KEYCTL_REJECT, 0, 5, ENOENT, 0), "keyctl(KEYCTL_REJECT, 0, 5, ENOENT, 0)");
	CHECK(keyctl, (KEYCTL_SET_REQKEY_KEYRING, 99), "keyctl(KEYCTL_SET_REQKEY_KEYRING, 99 /* KEY_REQKEY_DEFL_??? */)");
	CHECK(keyctl, (99, 1, 2, 3, 4), "keyctl(0x63 /* KEYCTL_??? */, 0x1, 0x2, 0x3, 0x4)");
	CHECK(keyctl, (-1, 1, 2, 3, 4), "keyctl(0xffffffff /* KEYCTL_??? */, 0x1, 0x2, 0x3, 0x4)");
}
