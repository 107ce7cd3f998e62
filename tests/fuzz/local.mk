# `make fuzz` builds each target with clang's libFuzzer, ASan and UBSan, and runs it for
# FUZZ_SECONDS; `make fuzz-NAME` does one. Corpora and failing inputs stay in tests/fuzz/out.
#
# To add a target, define LLVMFuzzerTestOneInput in tests/fuzz/NAME.c, and write below:
#     FUZZ_TARGETS += NAME
#     fuzz_NAME_files = backends/x/parse.c   # optional: C files outside the core, which is linked
#     fuzz_NAME_flags = $(X_CFLAGS) $(X_LIBS)   # optional
# A dictionary tests/fuzz/NAME.dict is used if there is one. Both files are distributed.
FUZZ_CC = clang
FUZZ_SECONDS = 5
# 0 picks a new one for each run.
FUZZ_SEED = 0
FUZZ_TARGETS = settings trace

FUZZ_TARGETS += dir
fuzz_dir_files = backends/dir/record.c

FUZZ_TARGETS += flock
fuzz_flock_files = backends/flock/record.c backends/flock/file.c

FUZZ_TARGETS += journal
fuzz_journal_files = tests/support/loopback.c
fuzz_journal_flags = -I$(top_srcdir)/tests

FUZZ_TARGETS += remote_url
fuzz_remote_url_files = backends/remote/url.c

if HAVE_REMOTE
FUZZ_TARGETS += remote_reply
endif
fuzz_remote_reply_files = backends/remote/reply.c backends/remote/wire.c
fuzz_remote_reply_flags = $(REMOTE_INCLUDES) $(REMOTE_LIBS)

FUZZ_TARGETS += wire
fuzz_wire_files = tests/support/loopback.c
fuzz_wire_flags = -I$(top_srcdir)/tests

EXTRA_DIST += $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/tests/fuzz/*.[ch] \
	$(srcdir)/tests/fuzz/*.dict))

fuzz_out = tests/fuzz/out
fuzz_compile = $(FUZZ_CC) -std=gnu11 -g -O1 -pthread -fsanitize=address,undefined \
	-fno-sanitize-recover=all $(DEFS) -I. -I$(top_srcdir) $(api_libplait_la_CPPFLAGS)
fuzz_core = $(common_libcommon_la_SOURCES) $(api_libplait_la_SOURCES)
fuzz_objects = $(patsubst %.c,$(fuzz_out)/%.o,$(filter %.c,$(fuzz_core)))
fuzz_headers = $(filter-out %.c,$(fuzz_core)) $(HEADERS)
fuzz_programs = $(FUZZ_TARGETS:%=$(fuzz_out)/%.fuzzer)
fuzz_runs = $(FUZZ_TARGETS:%=fuzz-%)

$(fuzz_objects): $(fuzz_out)/%.o: %.c $(fuzz_headers)
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(fuzz_compile) -fsanitize=fuzzer-no-link -c -o $@ $<

$(fuzz_out)/core.a: $(fuzz_objects)
	$(AM_V_GEN)rm -f $@ && $(AR) qcs $@ $^

$(fuzz_programs): $(fuzz_out)/%.fuzzer: tests/fuzz/%.c $(fuzz_out)/core.a \
		$(foreach target,$(FUZZ_TARGETS),$(fuzz_$(target)_files))
	$(AM_V_CCLD)$(fuzz_compile) -fsanitize=fuzzer -o $@ $< \
		$(addprefix $(top_srcdir)/,$(fuzz_$*_files)) $(fuzz_out)/core.a $(fuzz_$*_flags) \
		$(filter-out %.la,$(api_libplait_la_LIBADD)) $(LIBS)

.PHONY: fuzz $(fuzz_runs) clean-fuzz
fuzz: $(fuzz_runs)
$(fuzz_runs): fuzz-%: $(fuzz_out)/%.fuzzer
	$(AM_V_at)$(MKDIR_P) $(fuzz_out)/$*.corpus && . $(top_srcdir)/tests/support/isolate.sh && \
	{ $< -max_total_time=$(FUZZ_SECONDS) -seed=$(FUZZ_SEED) -timeout=20 \
		-artifact_prefix=$(fuzz_out)/$*- \
		$(addprefix -dict=,$(wildcard $(top_srcdir)/tests/fuzz/$*.dict)) \
		$(fuzz_out)/$*.corpus 2>$(fuzz_out)/$*.log || ! tail -n 80 $(fuzz_out)/$*.log; } && \
	echo "fuzz $*: $$(tail -n 1 $(fuzz_out)/$*.log)"

clean-local: clean-fuzz
clean-fuzz:
	rm -rf $(fuzz_out)
