# Lists each `const struct hc_command hc_command_NAME` of src/commands for the command table.
file(GLOB command_sources CONFIGURE_DEPENDS src/commands/*.c)
set(command_list "${CMAKE_BINARY_DIR}/generated/commands.inc")
file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT ${command_list}
  COMMAND sed -n "s/^const struct hc_command hc_command_\\([a-z_]*\\) = .*/COMMAND(\\1)/p"
          ${command_sources} | env LC_ALL=C sort > ${command_list}
  DEPENDS ${command_sources}
  VERBATIM)
target_sources(hc PRIVATE ${command_list})
