# Writes `page` from busgauge.1.in and the help that `program` prints. Run with cmake -P.

# The help of a command, or with none of the program, with what roff would act on escaped.
function(read_help variable)
  execute_process(COMMAND ${program} ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "${text}")
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

read_help(overview)
string(REGEX REPLACE ".*\n(Subcommands|SUBCOMMANDS):" "" overview "${overview}")
string(REGEX MATCHALL "\n  [a-z]+" names "${overview}")
if(NOT names)
  message(FATAL_ERROR "The help lists no commands")
endif()

set(commands "")
foreach(name IN LISTS names)
  string(STRIP ${name} name)
  read_help(help ${name})
  string(REPLACE "-" "\\-" help "${help}")
  string(REGEX REPLACE "\n   +" "  " help "${help}")  # a description that starts or goes on below its option
  string(REGEX REPLACE "\n[A-Za-z]+:\n" "\n" help "${help}")  # "Options:"
  string(REGEX REPLACE "\nUsage: ([^\n]*)" "\n.PP\n\\\\fB\\1\\\\fR" help "${help}")
  string(REGEX REPLACE "\n  (([^ \n]+ )*[^ \n]+) *" "\n.TP\n\\\\fB\\1\\\\fR\n\\\\&" help "${help}")
  string(REGEX REPLACE "\n+" "\n" help "${help}")
  string(APPEND commands ".SS ${name}\n${help}")
endforeach()
string(STRIP "${commands}" commands)
configure_file(${CMAKE_CURRENT_LIST_DIR}/busgauge.1.in ${page} @ONLY)
file(TOUCH ${page})
