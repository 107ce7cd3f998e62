if HAVE_MPI
plugin_LTLIBRARIES += modules/plait-mpi.la
modules_plait_mpi_la_SOURCES = backends/mpi/args.c backends/mpi/deal.c backends/mpi/join.c \
	backends/mpi/module.h backends/mpi/plugin.c backends/mpi/ranks.c backends/mpi/serve.c \
	backends/mpi/wire.c backends/mpi/world.c
modules_plait_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
modules_plait_mpi_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_mpi_la_LIBADD = $(COMMON) $(MPI_LIBS)
endif
