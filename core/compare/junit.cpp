#include "core/compare/junit.hpp"

#include <pugixml.hpp>

#include <algorithm>
#include <sstream>

#include "core/base/json.hpp"
#include "core/io/files/staged_files.hpp"

namespace gpuimg {
namespace {

// XML 1.0 has no way to write most control characters, or bytes that are not UTF-8.
std::string xml_safe(const std::string& text) {
  auto safe = Json::parse(to_text(text, -1)).get<std::string>();
  std::replace_if(
      safe.begin(), safe.end(),
      [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; }, '?');
  return safe;
}

}  // namespace

void write_junit(const std::vector<Case>& cases, const std::filesystem::path& path) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  int failures = 0, errors = 0;
  for (const Case& result : cases) {
    pugi::xml_node node = suite.append_child("testcase");
    node.append_attribute("classname") = "gpuimg.compare";
    node.append_attribute("name") = xml_safe(result.name).c_str();
    node.append_attribute("time").set_value(std::to_string(result.seconds).c_str());
    const std::string detail = xml_safe(result.detail);
    if (result.verdict == Verdict::agree) {
      node.append_child("system-out").text() = detail.c_str();
      continue;
    }
    const bool unreadable = result.verdict == Verdict::unreadable;
    ++(unreadable ? errors : failures);
    node.append_child(unreadable ? "error" : "failure").append_attribute("message") =
        detail.c_str();
  }
  suite.append_attribute("name") = "gpuimg compare";
  suite.append_attribute("tests") = static_cast<int>(cases.size());
  suite.append_attribute("failures") = failures;
  suite.append_attribute("errors") = errors;

  std::ostringstream text;
  document.save(text, "  ");
  StagedFiles files;
  files.stage_text(path, text.str());
  files.commit();
}

}  // namespace gpuimg
