api_libplait_la_SOURCES += \
	api/trace/capture.c \
	api/trace/dwarf.c \
	api/trace/elf.c \
	api/trace/file.h \
	api/trace/format.c \
	api/trace/identity.c \
	api/trace/record.h \
	api/trace/trace.h
