plugin_LTLIBRARIES += modules/plait-serial.la
modules_plait_serial_la_SOURCES = backends/serial/plugin.c
modules_plait_serial_la_LDFLAGS = $(MODULE_LDFLAGS)
