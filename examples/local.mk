include examples/wc/local.mk
include examples/pgzip/local.mk
include examples/jsonmap/local.mk
include examples/survive/local.mk
include examples/buildcache/local.mk
include examples/fetch/local.mk
include examples/python/local.mk
