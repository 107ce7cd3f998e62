FUZZ_TARGETS += wire
fuzz_wire_files = tests/api/map/loopback.c
fuzz_wire_flags = -I$(top_srcdir)/tests
