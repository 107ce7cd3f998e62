api_libplait_la_SOURCES += \
	api/settings/assignment.c \
	api/settings/assignment.h \
	api/settings/core.def \
	api/settings/cpus.c \
	api/settings/export.c \
	api/settings/ini.c \
	api/settings/layers.c \
	api/settings/log.c \
	api/settings/log.h \
	api/settings/registry.c \
	api/settings/registry.h \
	api/settings/scope.c \
	api/settings/scope.h \
	api/settings/sections.c \
	api/settings/sections.h \
	api/settings/stack.c \
	api/settings/syntax.c \
	api/settings/text.c \
	api/settings/text.h \
	api/settings/value.c \
	api/settings/value.h
