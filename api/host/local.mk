api_libplait_la_SOURCES += \
	api/host/host.c
