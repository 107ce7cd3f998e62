plugin_LTLIBRARIES += modules/plait-trace.la
modules_plait_trace_la_SOURCES = plugins/trace/plugin.c \
	plugins/trace/summary.c plugins/trace/timeline.c plugins/trace/trace.h
modules_plait_trace_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_trace_la_LIBADD = $(COMMON)

if HAVE_TBB
plugin_LTLIBRARIES += modules/plait-tbb.la
modules_plait_tbb_la_SOURCES = plugins/tbb/plugin.cpp
modules_plait_tbb_la_CXXFLAGS = -std=c++17 -pthread -fvisibility=hidden $(WARNINGS) $(TBB_CFLAGS)
modules_plait_tbb_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_tbb_la_LIBADD = $(COMMON) $(TBB_LIBS)
endif

CHECK_SUITE = \
	plugins/check/board.c \
	plugins/check/callers.c \
	plugins/check/cancels.c \
	plugins/check/check.h \
	plugins/check/contract.c \
	plugins/check/descendants.c \
	plugins/check/entries.c \
	plugins/check/errors.c \
	plugins/check/holders.c \
	plugins/check/isolation.c \
	plugins/check/item.c \
	plugins/check/launchers.c \
	plugins/check/leaks.c \
	plugins/check/lives.c \
	plugins/check/locking.c \
	plugins/check/locks.c \
	plugins/check/manners.c \
	plugins/check/maps.c \
	plugins/check/observers.c \
	plugins/check/reduces.c \
	plugins/check/sharing.c \
	plugins/check/spy.c \
	plugins/check/streams.c \
	plugins/check/suite.c \
	plugins/check/suite.h \
	plugins/check/supervise.c \
	plugins/check/surroundings.c \
	plugins/check/tools.c \
	plugins/check/verdict.c \
	plugins/check/workers.c

# `plait new` carries its templates, as the arrays template_STEM.
TEMPLATES = plugins/templates/team.c plugins/templates/transport.c plugins/templates/lock.c \
	plugins/templates/launcher.c plugins/templates/Makefile.plugin
EXTRA_DIST += $(TEMPLATES)
CLEANFILES += plugins/embedded.c
plugins/embedded.c: $(TEMPLATES)
	$(AM_V_GEN)$(MKDIR_P) plugins && for file in $(TEMPLATES); do \
		stem=$${file##*/}; echo "const unsigned char template_$${stem%.*}[] = {"; \
		od -An -v -tu1 '$(top_srcdir)'/$$file | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; \
	done >$@.tmp && mv $@.tmp $@
