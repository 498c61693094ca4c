#include "cli/man_page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace gpuimg {
namespace {

constexpr const char* closing_sections = R"(.SH EXIT STATUS
.TP
.B 0
All done.
.TP
.B 1
An input failed, or \fBcompare\fR or \fB\-\-verify\fR found a difference.
.TP
.B 2
A wrong command line; nothing was done.
.TP
.B 3
The back end asked for is not there.
.TP
.B 129, 130, 143
Ended by SIGHUP, SIGINT or SIGTERM.
.SH FILES
These lie under the prefix that gpuimg is installed in, such as \fI/usr\fR.
.TP
.I share/doc/gpuimg/
The manual, which begins at README.md, and the licences.
.TP
.I share/gpuimg/
Samples, kernels, and scripts for clusters.
)";

// Text that roff prints as it is, so that it can be copied into a shell.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // Or a leading full stop would begin a request.
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string section_of(const CommandHelp& command) {
  std::string section = fmt::format(".SH \"gpuimg {}\"\n{}.\n.PP\n\\fB{}\\fR\n", roff(command.name),
                                    roff(command.summary), roff(command.usage));
  for (const HelpGroup& group : command.groups) {
    section += fmt::format(".SS {}\n", roff(group.title));
    for (const OptionHelp& option : group.options) {
      section += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n",
                             roff(fmt::format("{}", fmt::join(option.names, ", "))),
                             roff(option.form), roff(option.text));
    }
  }
  section += ".SS Examples\n";
  for (const std::string& example : command.examples) section += roff(example) + "\n.br\n";
  return section;
}

}  // namespace

std::string man_page(const std::vector<CommandHelp>& commands, std::string_view version) {
  // With no hyphenation and no justification, names of options stay whole.
  std::string page = fmt::format(R"(.TH GPUIMG 1 "" "gpuimg {}" "User Commands"
.nr HY 0
.nh
.ad l
.SH NAME
gpuimg \- {}
.SH SYNOPSIS
\fBgpuimg\fR \fISUBCOMMAND INPUT\fR... \fB\-o\fR \fIOUTPUT\fR [\fIoptions\fR]
.br
\fBgpuimg\fR \fISUBCOMMAND INPUT\fR... [\fIoptions\fR] \fB!\fR \fISUBCOMMAND\fR [\fIoptions\fR] \fB\-o\fR \fIOUTPUT\fR
.br
\fBgpuimg\fR [\fISUBCOMMAND\fR] \fB\-\-help\fR
.br
\fBgpuimg \-\-version\fR
.SH DESCRIPTION
{}
.PP
{}
Each subcommand has a section below.
)",
                                 version, roff(program_summary), roff(conventions), roff(chains));
  for (const CommandHelp& command : commands) {
    page += fmt::format(".TP 14\n.B {}\n{}.\n", roff(command.name), roff(command.summary));
  }
  for (const CommandHelp& command : commands) page += section_of(command);
  return page + closing_sections;
}

}  // namespace gpuimg
