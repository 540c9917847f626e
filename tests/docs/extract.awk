# Turns the manual's code into a test program. The ```cpp blocks of a page run one after another in
# one test, a ```fop block must parse, and a ```console block's command must print what follows it.

BEGIN { print "#include \"docs/support.hpp\"" }
FNR == 1 {
  if (NR > 1) print "} }"
  page = FILENAME
  sub(/.*\//, "", page)
  gsub(/[^A-Za-z]/, "_", page)
  printf "TEST_F(Manual, %s) { {\n", page
}
/^```/ {
  if (kind == "fop") print ")text\");"
  if (kind == "console") print ")text\");"
  kind = inside ? "" : substr($0, 4)
  inside = !inside
  if (kind != "") printf "#line %d \"%s\"\n", FNR + 1, FILENAME
  if (kind == "fop") printf "parse_kernels(R\"text("
  if (kind == "console") printf "expect_transcript(R\"text("
  next
}
kind == "cpp" && /^(#include|using namespace)/ { print ""; next }
kind == "cpp" || kind == "fop" || kind == "console" { print }
END { print "} }" }
