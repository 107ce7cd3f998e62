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
	backends/remote/client.c \
	backends/remote/client.h \
	backends/remote/config.c \
	backends/remote/config.h \
	backends/remote/conn.c \
	backends/remote/conn.h \
	backends/remote/dial.c \
	backends/remote/digest.c \
	backends/remote/digest.h \
	backends/remote/executor.c \
	backends/remote/failure.c \
	backends/remote/flights.c \
	backends/remote/heartbeat.c \
	backends/remote/job.h \
	backends/remote/lock.c \
	backends/remote/lock_scripts.c \
	backends/remote/lock_scripts.h \
	backends/remote/module.c \
	backends/remote/module.h \
	backends/remote/monitor.c \
	backends/remote/openssl.c \
	backends/remote/openssl.h \
	backends/remote/plugin.c \
	backends/remote/pool.c \
	backends/remote/pool.h \
	backends/remote/reply.c \
	backends/remote/reply.h \
	backends/remote/report.c \
	backends/remote/scripts.c \
	backends/remote/scripts.h \
	backends/remote/slate.c \
	backends/remote/survey.c \
	backends/remote/tls.c \
	backends/remote/tls.h \
	backends/remote/upload.c \
	backends/remote/url.c \
	backends/remote/url.h \
	backends/remote/wire.c \
	backends/remote/wire.h \
	backends/remote/worker.h
modules_plait_remote_la_CPPFLAGS = $(AM_CPPFLAGS) $(REMOTE_INCLUDES)
modules_plait_remote_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_remote_la_LIBADD = $(COMMON) $(REMOTE_LIBS)
endif
