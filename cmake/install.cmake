# What `cmake --install` and the packages carry, besides the recorder.
set(data "${CMAKE_INSTALL_DATADIR}")
install(TARGETS heapcore RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
install(FILES tools/gdb/heapcore.py DESTINATION "${data}/heapcore")
install(FILES tools/completion/heapcore.bash DESTINATION "${data}/bash-completion/completions"
        RENAME heapcore)
install(FILES tools/completion/_heapcore DESTINATION "${data}/zsh/site-functions")
if(EXISTS /etc/debian_version) # whose zsh looks only here under /usr
  install(FILES tools/completion/_heapcore DESTINATION "${data}/zsh/vendor-completions")
endif()
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES README.md DESTINATION "${CMAKE_INSTALL_DOCDIR}" OPTIONAL)
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}" PATTERN "*.scd" EXCLUDE)

find_program(SCDOC scdoc)
if(SCDOC)
  set(manual_source "${CMAKE_SOURCE_DIR}/docs/heapcore.1.scd")
  add_custom_command(OUTPUT heapcore.1 DEPENDS "${manual_source}" VERBATIM
                     COMMAND ${SCDOC} < "${manual_source}" > heapcore.1)
  add_custom_target(manual ALL DEPENDS heapcore.1)
  install(FILES "${CMAKE_BINARY_DIR}/heapcore.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
else()
  message(WARNING "scdoc was not found, so there will be no manual page")
endif()

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_FILE_NAME "heapcore-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The heapcore maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "Finds leaks, growth, fragmentation and corruption in the glibc heap of a core\n"
    "dump or of a running process, and names the variables and types at fault.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, graphviz, libdebuginfod1")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
