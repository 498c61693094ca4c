# Writes OUTPUT, the one source file that a new commit changes, and OUTPUT.d, which names the files
# of git's that a new commit touches. Also takes SOURCE, VERSION, BACKENDS and ARCHITECTURES.

function(rev_parse result)
  execute_process(COMMAND git -C ${SOURCE} rev-parse ${ARGN}
    OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

set(watched ${SOURCE}/app/archived_commit.txt)  # `git archive` fills it in.
file(STRINGS ${watched} commit REGEX "^[0-9a-f]+$")
# Without this test, an unpacked archive would take the commit of any repository round it.
if(EXISTS ${SOURCE}/.git)
  rev_parse(commit --verify HEAD)
  rev_parse(branch --symbolic-full-name HEAD)
  foreach(name HEAD logs/HEAD ${branch})
    rev_parse(path --git-path ${name})
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY ${SOURCE})
    if(EXISTS ${path})
      list(APPEND watched ${path})
    endif()
  endforeach()
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()
string(SUBSTRING ${commit} 0 12 commit)

file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "app/version_text.hpp"

const char* gpuimg::version_text() {
  return "gpuimg @VERSION@\n"
         "commit: @commit@\n"
         "back ends: @BACKENDS@\n"
         "GPU architectures: @ARCHITECTURES@";
}
]])
string(REPLACE " " "\\ " rule "${OUTPUT}:;${watched}")
string(REPLACE ";" " " rule "${rule}")
file(WRITE ${OUTPUT}.d "${rule}\n")
