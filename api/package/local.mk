# How other projects' builds find an installed Plait. These files hold no absolute path.
PACKAGE_FILES = api/package/plait.pc api/package/plait-loop.pc \
	api/package/PlaitConfig.cmake api/package/PlaitConfigVersion.cmake
EXTRA_DIST += $(PACKAGE_FILES:=.in)
CLEANFILES += $(PACKAGE_FILES)

pkgconfig_DATA += api/package/plait.pc
if HAVE_LIBUV
pkgconfig_DATA += api/package/plait-loop.pc
endif
cmakedir = $(libdir)/cmake/Plait
cmake_DATA = api/package/PlaitConfig.cmake api/package/PlaitConfigVersion.cmake

# What libplait.a needs. Where there is no shared library, every link needs it.
private_libs = $(strip -pthread $(filter -%,$(api_libplait_la_LIBADD)) $(LIBS) $(STATIC_LDFLAGS))
public_libs = $(if $(filter no,$(enable_shared)),$(private_libs))

$(PACKAGE_FILES): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|[@]version@|$(VERSION)|' \
		-e 's|[@]pkgconfig_to_lib@|$(call relative,$(pkgconfigdir),$(libdir))|' \
		-e 's|[@]private_libs@|$(private_libs)|' -e 's| [@]public_libs@|$(if $(public_libs), $(public_libs))|' \
		-e 's|[@]lib_to_prefix@|$(call relative,$(libdir),$(prefix))|' \
		-e 's|[@]lib_to_include@|$(call relative,$(libdir),$(includedir))|' $< >$@
