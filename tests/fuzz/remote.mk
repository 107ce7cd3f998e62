FUZZ_TARGETS += remote_url
fuzz_remote_url_files = backends/remote/url.c

if HAVE_REMOTE
FUZZ_TARGETS += remote_reply
endif
fuzz_remote_reply_files = backends/remote/reply.c backends/remote/wire.c
fuzz_remote_reply_flags = $(REMOTE_INCLUDES) $(REMOTE_LIBS)
