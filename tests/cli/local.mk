TESTS += tests/cli/command.sh
EXTRA_DIST += tests/cli/command.sh
TESTS += tests/cli/lock.sh tests/cli/lock_sharing.sh tests/cli/plugins.sh
if HAVE_REMOTE
TESTS += tests/cli/cluster.sh tests/cli/builds.sh tests/cli/service.sh tests/cli/container.sh
TESTS += tests/cli/unit.sh
endif
EXTRA_DIST += tests/cli/lock_sharing.sh
EXTRA_DIST += tests/cli/cluster.sh tests/cli/lock.sh tests/cli/plugins.sh
EXTRA_DIST += tests/cli/builds.sh tests/cli/container.sh tests/cli/service.sh tests/cli/unit.sh
EXTRA_DIST += tests/cli/slurm.sh
