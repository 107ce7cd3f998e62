FUZZ_TARGETS += flock
fuzz_flock_files = backends/flock/record.c backends/flock/file.c
