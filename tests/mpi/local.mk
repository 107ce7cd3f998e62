if HAVE_MPI
check_PROGRAMS += tests/mpi/ranks
TESTS += tests/mpi/ranks.sh tests/mpi/programs.sh
tests_mpi_ranks_SOURCES = tests/mpi/jobs.c tests/mpi/ranks.c tests/mpi/ranks.h
tests_mpi_ranks_CFLAGS = $(TEST_CFLAGS) $(MPI_CFLAGS)
# The module must find the program's MPI_Iprobe, which checks the thread.
tests_mpi_ranks_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic
tests_mpi_ranks_LDADD = api/libplait.la $(MPI_LIBS)
endif
EXTRA_DIST += tests/mpi/confine.sh tests/mpi/leaks.supp tests/mpi/programs.sh tests/mpi/ranks.sh
