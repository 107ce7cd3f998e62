FUZZ_TARGETS += dir
fuzz_dir_files = backends/dir/record.c
