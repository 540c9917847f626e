#include "fetchop/tools/npy.hpp"

#include "workspace.hpp"

namespace fetchop::test {
namespace {

using namespace std::string_literals;

class Npy : public Workspace {
 protected:
  static std::string file(const std::string& descr, const std::string& shape,
                          const std::string& data, bool fortran = false, char version = 1) {
    const std::string header = "{'descr': " + descr +
                               ", 'fortran_order': " + (fortran ? "True" : "False") +
                               ", 'shape': " + shape + ", }\n";
    return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
           std::string(version == 1 ? 1 : 3, '\0') + header + data;
  }

  /// The array as text, or the error.
  std::string outcome(const std::string& content) {
    write("a.npy", content);
    try {
      return to_string(tools::read_npy(folder / "a.npy"));
    } catch (const Error& error) {
      return error.what();
    }
  }
};

TEST_F(Npy, ReadsEveryVersionOrderAndShape) {
  for (const char version : {'\1', '\2', '\3'})
    EXPECT_EQ(outcome(file("'<i2'", "(2,)", "\1\0\xfe\xff"s, false, version)), "[1, -2]");
  EXPECT_EQ(outcome(file("'>u2'", "(2,)", "\1\0\0\2"s)), "[256, 2]");
  EXPECT_EQ(outcome(file("'|u1'", "(2, 3)", "\1\4\2\5\3\6", true)), "[[1, 2, 3], [4, 5, 6]]");
  EXPECT_EQ(outcome(file("'<f2'", "()", "\0\x3e"s)), "1.5");
  EXPECT_EQ(outcome(file("'|b1'", "(2L,)", "\1\0"s)), "[true, false]");
  EXPECT_EQ(outcome(file("'<f8'", "(0, 3)", "")), "[]");
}

TEST_F(Npy, ReadsWhatItWrites) {
  for (const Scalar type : numeric_scalars) {
    const tools::HostArray array{type, {2, 1}, std::string(2 * Type{type}.bytes(), '\x3c')};
    EXPECT_EQ(outcome(tools::npy_header(array) + array.bytes), to_string(array));
    EXPECT_EQ(tools::npy_header(array).size() % 64, 0);
  }
}

TEST_F(Npy, SaysWhatIsWrongWithOtherFiles) {
  EXPECT_THAT(outcome(file("'<i4'", "(2,)", "1234")),
              HasSubstr("truncated: the shape [2] needs 8 bytes of data, but there are 4"));
  EXPECT_THAT(outcome(file("'<i4'", "(2,)", "").substr(0, 30)),
              HasSubstr("truncated within its header"));
  EXPECT_THAT(outcome(file("'<i4'", "(99999999999999999999,)", "")), HasSubstr("truncated"));
  EXPECT_THAT(outcome(file("'|O'", "(1,)", "x")), HasSubstr("Python objects"));
  EXPECT_THAT(outcome(file("'<c8'", "(0,)", "")), HasSubstr("\"<c8\" is not an integer"));
  EXPECT_THAT(outcome(file("[('x', '<i4')]", "(0,)", "")), HasSubstr("records"));
  EXPECT_THAT(outcome("PK\3\4rest"), HasSubstr(".npz"));
  EXPECT_THAT(outcome("1,2,3\n"), HasSubstr("CSV"));
}

}  // namespace
}  // namespace fetchop::test
