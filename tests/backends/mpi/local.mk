if HAVE_MPI
check_PROGRAMS += tests/backends/mpi/ranks
TESTS += tests/backends/mpi/ranks.sh tests/backends/mpi/programs.sh
tests_backends_mpi_ranks_SOURCES = tests/backends/mpi/jobs.c tests/backends/mpi/ranks.c tests/backends/mpi/ranks.h
tests_backends_mpi_ranks_CFLAGS = $(TEST_CFLAGS) $(MPI_CFLAGS)
# The module must find the program's MPI_Iprobe, which checks the thread.
tests_backends_mpi_ranks_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic
tests_backends_mpi_ranks_LDADD = tests/support/libsupport.la api/libplait.la $(MPI_LIBS)
endif
TESTS += tests/backends/mpi/mpicc.sh
EXTRA_DIST += tests/backends/mpi/mpicc.sh
EXTRA_DIST += tests/backends/mpi/programs.sh tests/backends/mpi/ranks.sh
