#include "check.h"

int main(void)
{
	uint64_t attributes[8] = { 5, 1, 2 }, rule[] = { 1, 80 };

	CHECK(landlock_create_ruleset, (NULL, 0, 1), "landlock_create_ruleset(NULL, 0, LANDLOCK_CREATE_RULESET_VERSION)");
	CHECK(landlock_create_ruleset, (attributes, 8, 0),
	      "landlock_create_ruleset({handled_access_fs=LANDLOCK_ACCESS_FS_EXECUTE|LANDLOCK_ACCESS_FS_READ_FILE}, 8, 0)");
	attributes[0] = 1ULL << 60;
	CHECK(landlock_create_ruleset, (attributes, 64, 0),
	      "landlock_create_ruleset({handled_access_fs=0x1000000000000000 /* LANDLOCK_ACCESS_FS_??? */, "
	      "handled_access_net=LANDLOCK_ACCESS_NET_BIND_TCP, scoped=LANDLOCK_SCOPE_SIGNAL, quiet_access_fs=0, "
	      "quiet_access_net=0, quiet_scoped=0, ...}, 64, 0)");
	CHECK(landlock_create_ruleset, (attributes, 4, 0), "landlock_create_ruleset(%p, 4, 0)", attributes);
	CHECK(landlock_create_ruleset, (UNMAPPED, 8, 0), "landlock_create_ruleset(" UNMAPPED_TEXT ", 8, 0)");
	CHECK(landlock_add_rule, (-1, 1, rule, 0),
	      "landlock_add_rule(-1, LANDLOCK_RULE_PATH_BENEATH, {allowed_access=LANDLOCK_ACCESS_FS_EXECUTE, parent_fd=80}, 0)");
	CHECK(landlock_add_rule, (-1, 2, rule, 0),
	      "landlock_add_rule(-1, LANDLOCK_RULE_NET_PORT, {allowed_access=LANDLOCK_ACCESS_NET_BIND_TCP, port=80}, 0)");
	CHECK(landlock_add_rule, (-1, 9, rule, 0), "landlock_add_rule(-1, 0x9 /* LANDLOCK_RULE_??? */, %p, 0)", rule);
	CHECK(landlock_restrict_self, (-1, 0), "landlock_restrict_self(-1, 0)");
	CHECK(landlock_restrict_self, (-1, 0x1000), "landlock_restrict_self(-1, 0x1000)");
}
