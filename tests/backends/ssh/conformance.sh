# shellcheck shell=bash
# Random jobs give what they give on serial, and part of the conformance suite passes. CHECKS='*'
# runs all of the suite, which takes new connections for each check.
# shellcheck source=tests/support/ssh.sh
. "$TOP_SRCDIR/tests/support/ssh.sh"

TEST_BACKEND=ssh "$TOP_BUILDDIR/tests/hardening/property.test" 1 "${RANDOM_JOBS:-60}"
some=launcher,surroundings/carried,surroundings/programs,map/bytes,errors/trace,stream/bytes,reduce/identical,nest/lock,cancel/stuck
"$INSTALLED_BINDIR/plait" check --timeout 120 --filter "${CHECKS:-$some,isolation/crash}" ssh
