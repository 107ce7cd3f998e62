# As system headers, since hiredis's do not pass our warnings.
REMOTE_INCLUDES = $(patsubst -I%,-isystem %,$(REMOTE_CFLAGS))

if HAVE_REMOTE
plugin_LTLIBRARIES += modules/plait-remote.la
modules_plait_remote_la_SOURCES = \
	backends/remote/args.c \
	backends/remote/args.h \
	backends/remote/audit.c \
	backends/remote/cache.c \
	backends/remote/caller.c \
	backends/remote/capture.c \
	backends/remote/capture.h \
	backends/remote/client.c \
	backends/remote/client.h \
	backends/remote/command.c \
	backends/remote/command.h \
	backends/remote/config.c \
	backends/remote/config.h \
	backends/remote/conn.c \
	backends/remote/conn.h \
	backends/remote/dial.c \
	backends/remote/digest.c \
	backends/remote/digest.h \
	backends/remote/executor.c \
	backends/remote/failure.c \
	backends/remote/heartbeat.c \
	backends/remote/job.h \
	backends/remote/lock.c \
	backends/remote/memory.c \
	backends/remote/module.c \
	backends/remote/module.h \
	backends/remote/monitor.c \
	backends/remote/openssl.c \
	backends/remote/openssl.h \
	backends/remote/pending.c \
	backends/remote/plugin.c \
	backends/remote/pool.c \
	backends/remote/pool.h \
	backends/remote/progress.c \
	backends/remote/reply.c \
	backends/remote/reply.h \
	backends/remote/report.c \
	backends/remote/scripts.h \
	backends/remote/share.c \
	backends/remote/share.h \
	backends/remote/shared.c \
	backends/remote/shelter.c \
	backends/remote/survey.c \
	backends/remote/tls.c \
	backends/remote/tls.h \
	backends/remote/upload.c \
	backends/remote/url.c \
	backends/remote/url.h \
	backends/remote/wire.c \
	backends/remote/wire.h \
	backends/remote/worker.h
nodist_modules_plait_remote_la_SOURCES = backends/remote/embedded.c
modules_plait_remote_la_CPPFLAGS = $(AM_CPPFLAGS) $(REMOTE_INCLUDES)
modules_plait_remote_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_remote_la_LIBADD = $(COMMON) $(REMOTE_LIBS)
endif

# The server's scripts become the arrays remote_NAME_script. Every call sends one, so comments go.
REMOTE_LUA_NAMES = acquire append audit beat evict finish leave make_room owner progress promoted \
	release renew status survey
REMOTE_LUA = $(patsubst %,backends/remote/lua/%.lua,$(REMOTE_LUA_NAMES) \
	delivered forget lock optional pools prelude revive)
EXTRA_DIST += $(REMOTE_LUA) .luacheckrc
CLEANFILES += backends/remote/embedded.c
backends/remote/embedded.c: $(REMOTE_LUA)
	$(AM_V_GEN)$(MKDIR_P) backends/remote && (cd '$(top_srcdir)/backends/remote/lua' && \
	for name in $(REMOTE_LUA_NAMES); do echo "const char remote_$${name}_script[] = {"; \
		sed '/^ *--/d' prelude.lua $$(sed -n 's/^-- uses://p' $$name.lua) $$name.lua | \
		od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; \
	done) >$@.tmp && mv $@.tmp $@
