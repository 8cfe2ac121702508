# Helpers that turn a folder into a target.

add_library(busgauge_settings INTERFACE)
target_include_directories(busgauge_settings INTERFACE ${PROJECT_SOURCE_DIR}/bench ${PROJECT_SOURCE_DIR})
# Designated initialisers leave members at their defaults on purpose.
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(BUSGAUGE_WERROR)
  list(APPEND warnings -Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Once optimising, g++ 11 to 13 report these inside libstdc++'s strings and optionals (GCC bugs 105329, 80635).
  list(APPEND warnings -Wno-restrict -Wno-maybe-uninitialized)
endif()
target_compile_options(busgauge_settings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

function(busgauge_sources variable folder)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# busgauge_layer(NAME LINK_ARGUMENTS...) builds bench/NAME as the library busgauge_NAME.
function(busgauge_layer name)
  busgauge_sources(sources bench/${name})
  add_library(busgauge_${name} STATIC ${sources})
  target_link_libraries(busgauge_${name} PUBLIC busgauge_settings ${ARGN})
endfunction()

# busgauge_program(NAME FOLDER LIBRARIES...) builds every source under FOLDER as one program.
function(busgauge_program name folder)
  busgauge_sources(sources ${folder})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE busgauge_settings ${ARGN})
endfunction()
