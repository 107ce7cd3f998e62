api_libplait_la_SOURCES += \
	api/host/host.c

include api/keeper/local.mk
include backends/exec/local.mk
