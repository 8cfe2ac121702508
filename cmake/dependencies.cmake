# pip cannot install a system's packages, so where one is missing the libraries are built from source.
if(SKBUILD AND NOT BUSGAUGE_PORTABLE)
  foreach(header fmt/format.h CLI/CLI.hpp nlohmann/json.hpp simdjson.h pugixml.hpp boost/version.hpp yaml-cpp/yaml.h
                 archive.h zlib.h lzma.h bzlib.h zstd.h curl/curl.h csv.h nettle/hmac.h toml.hpp)
    unset(folder)
    find_path(folder ${header} NO_CACHE)
    if(NOT folder)
      message(NOTICE "${header} is not installed: building the libraries from the system's source packages")
      execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/build-libraries ${PROJECT_BINARY_DIR}/libraries
                      COMMAND_ERROR_IS_FATAL ANY)
      list(PREPEND CMAKE_PREFIX_PATH ${PROJECT_BINARY_DIR}/libraries)
      break()
    endif()
  endforeach()
endif()

find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(simdjson REQUIRED)
find_package(pugixml REQUIRED)
find_package(Boost REQUIRED)

# yaml-cpp 0.8 renamed its target.
find_package(yaml-cpp REQUIRED)
set(yaml_cpp_target yaml-cpp)
if(TARGET yaml-cpp::yaml-cpp)
  set(yaml_cpp_target yaml-cpp::yaml-cpp)
endif()

# Only libarchive's unpacking is used. Its static libraries are preferred, since the shared one loads XML, ICU and
# cryptography libraries that would lengthen the start of every command.
find_path(ARCHIVE_INCLUDE_DIR archive.h REQUIRED)
add_library(unpacking INTERFACE)
target_include_directories(unpacking SYSTEM INTERFACE ${ARCHIVE_INCLUDE_DIR})
foreach(name archive z lzma bz2 zstd)
  find_library(UNPACKING_LIBRARY_${name} NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(unpacking INTERFACE ${UNPACKING_LIBRARY_${name}})
endforeach()

# Only the header: the library is loaded when a model is fetched.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)

# toml11 has only headers.
find_path(TOML_INCLUDE_DIR toml.hpp REQUIRED)

# libcsv ships neither a CMake nor a pkg-config file.
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
add_library(csv::csv UNKNOWN IMPORTED)
set_target_properties(csv::csv PROPERTIES IMPORTED_LOCATION ${CSV_LIBRARY}
                                          INTERFACE_INCLUDE_DIRECTORIES ${CSV_INCLUDE_DIR})
