// The text of lowered kernels, and the verifier.

#include "fetchop/compiler/lowered_text.hpp"
#include "fetchop/compiler/verify.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

std::string with_body(const std::string& body) {
  return R"(lowered kernel k {
  in x: f32[n];
  out a: i32[n, 2];
  extent n: i64;
  local tile: i32[4];
  groups g < n lanes lane < 4 {
)" + body +
         "\n  }\n}\n";
}

std::string fault_in(const std::string& body) {
  return message_of<Error>([&] { parse_lowered(with_body(body)); });
}

TEST(LoweredText, EveryFormPrintsAsItWasWritten) {
  const std::string text =
      R"(reduction range(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> = vec2<f32>(inf, -inf) {
  return vec2<f32>(min(a.x, b.x), max(a.y, b.y));
}

lowered exact reduction total {
  scalar a: u8;
  scalar b: u8;
  out result: u8[1];
  parallel i < 1 {
    result[0] = a +% b;
  }
}

lowered kernel forms {
  in rows: f32[i64(n), 9] @jagged @label("the \"rows\"");
  out span: vec2<f32>[4, 2] = [inf, -inf] @always_set @reduction(range);
  out sums: mat1x9<i64>[1, 9] = [] @sum_of(f32);
  scalar scale: vec2<f32> @slot(1);
  extent n: i32 @slot(0);
  derived block: i32 = share @slot(3);
  table steps: f32[2] = [-0.0, as_f32(u32(0x7fc00001))];
  scratch copies: u8[i32(64)] @reduction(total);
  local tile: i32[];
  private item: f64[3];
  let share = (n + 3) / 4;
  groups g < 2, h < min(share, 9) at_most i32(9) lanes lane < 32 {
    declare tile;
    declare item @uninitialised;
    item(g);
    check(u64(g) < 4, g, i64(4)) @detail(1) @of(rows) @bits(1) @at("k.fop", 3, 7);
    var sum: f32 = 0.0;
    var sum'2: i32;
    for j: i64 in 0..len(rows[g]) step 2 @unroll {
      let $1 = rows[g, j];
      prefetch(&rows[j + 8]);
      sum = sum + $1 * $1 * scale[1];
      if sum > 1e+30 || (isnan(sum) && !(j == 0)) {
        break;
      } else {
        continue;
      }
    }
    block done @catches_faults {
      loop {
        break_unless(sum'2 < block);
        let $2 = sum'2 << 1 @exact;
        sum'2 = -$2 -% -1;
        leave(done);
      }
    }
    for j: u8 in 1..255 @may_wrap {
      atomic_reduce(&copies[j, lane], j) @exclusive;
    }
    atomic_reduce(&span[g, 0], (sum, 1.0));
    let ticket = atomic_add(&tile[], 1) @exclusive;
    let old = update(&as_u32(copies)[ticket]) {
      let doubled = old *% 2;
    } let next = update_test(doubled) {
    } let stored = update_end(next != 0);
    barrier;
    let $3 = subgroup_is_leader();
    let $4 = subgroup_add(peek(&tile[]));
    sums[locate(&sums[0, 1]) @in_buffer] = select($3 && stored, i64($4), 7) @meant_race;
    item[2] = f64(as_f32(ticket));
    return;
  }
}
)";
  EXPECT_EQ(to_text(parse_lowered(text)), text);
}

TEST(LoweredText, EachHintHasASpelling) {
  for (std::size_t hint = 1; hint < hint_names.size(); ++hint) {
    const std::string header = "if g == 0 @" + std::string{hint_names[hint]} + " {";
    const Kernel kernel = parse_lowered(with_body(header + " }"));
    EXPECT_EQ(std::ranges::find(kernel->nodes, Op::if_, &Node::op)->detail, hint);
    EXPECT_THAT(to_text(kernel), HasSubstr(header));
  }
}

TEST(LoweredText, AValueStaysOnItsSideOfAnEffect) {
  EXPECT_THAT(to_text(parse_lowered(with_body("let $7 = a[g, 0] / 2; barrier; a[g, 1] = $7 + 1;"))),
              HasSubstr("let $1 = a[g, 0] / 2;\n    barrier;\n    a[g, 1] = $1 + 1;"));
}

TEST(LoweredText, AMistakeIsRefusedWithItsLine) {
  EXPECT_THAT(fault_in("a[g, 0] = y;"), HasSubstr("<lowered>:7:11: error: unknown name 'y'"));
  EXPECT_THAT(fault_in("a[g, 0] = 1"), HasSubstr("expected ';', but found '}'"));
  EXPECT_THAT(fault_in("a[g, 0] = 1.5;"), HasSubstr("1.5"));
  EXPECT_THAT(fault_in("barrier @unroll;"), HasSubstr("'barrier' has no attribute 'unroll'"));
  EXPECT_THAT(fault_in("g = 1;"), HasSubstr("a variable or an array's element is needed here"));
  EXPECT_THAT(fault_in("min(g);"), HasSubstr("'min' cannot have 1 operands"));
  EXPECT_THAT(fault_in("else { }"), HasSubstr("a '}' must come first"));
  EXPECT_THAT(message_of<KernelError>(
                  [] { parse_lowered("kernel k(out a: i32[1]) { parallel i < 1 { } }"); }),
              HasSubstr("expected 'lowered', but found 'kernel'"));
}

TEST(Verify, NamesTheNodeThatBreaksARule) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"if g == 0 { let v = a[g, 0]; } a[g, 1] = v;", "(load 'v') outside its scope"},
      {"for j: i32 in 0..2 { } a[g, 1] = j;", "(for 'j') outside its scope"},
      {"block b { } leave(b);", "(block 'b') outside its scope"},
      {"a[g, 0] = x[g];", "(store): operand 2 must be i32, not f32"},
      {"a[g, 0] = a[g, 1] + g;", "(add): operand 2 must be i32, not i64"},
      {"a[g, 0] = &a[g, 1];", "operand 2 must be a value"},
      {"a[g, x[g]] = 1;", "(address): operand 2 must be an integer, not f32"},
      {"a[g, 0, 0] = 1;", "'a' cannot take 3 indices"},
      {"x[g] = 1.0;", "'x' is read-only"},
      {"tile[0] = 1;", "'tile' is not declared here"},
      {"if g == 0 { declare tile; } tile[0] = 1;", "'tile' is not declared here"},
      {"declare a;", "only local and private arrays are declared"},
      {"atomic_inc(&a[g], 1);", "(atomic_inc): it needs 1 operands"},
      {"atomic_or(&as_f32(a)[g], 1.0);", "it needs integers, not f32"},
      {"atomic_reduce(&a[g], 1);", "its array has no monoid"},
      {"if g { }", "(if): operand 1 must be bool, not i64"},
      {"break;", "(break): it is in no loop"},
      {"loop { } else { }", "it is not the end of node"},
      {"update(&a[g]) { }", "it is not the end of node"},
      {"update(&a[g]) { } update_end(g);", "operand 1 must be i32, not i64"},
  };
  for (const auto& [body, cause] : cases)
    EXPECT_THAT(fault_in(body),
                AllOf(HasSubstr("kernel 'k' is malformed at node "), HasSubstr(cause)));
}

TEST(Verify, FindsDamageThatNoTextCanSpell) {
  const Kernel sound = parse_kernel(over_n("inout a: i32[n]", "if i > 0 { a[i] += 1; }"), "k.fop");
  verify(*sound);
  const auto after = [&](Op op, const std::function<void(Node&)>& damage) {
    KernelData kernel = *sound;
    damage(*std::ranges::find(kernel.nodes, op, &Node::op));
    return message_of<Error>([&] { verify(kernel); });
  };
  EXPECT_THAT(after(Op::gt, [](Node& node) { node.slots[0] = Id{99}; }),
              HasSubstr("(gt, from k.fop:2): it uses node 99, which does not precede it"));
  EXPECT_THAT(after(Op::gt, [](Node& node) { node.slots[3] = Id{0}; }), HasSubstr("have a gap"));
  EXPECT_THAT(after(Op::gt, [](Node& node) { node.type = Scalar::i32; }),
              HasSubstr("it must yield bool, not i32"));
  EXPECT_THAT(after(Op::address, [](Node& node) { node.symbol = SymbolId{9}; }),
              HasSubstr("its symbol does not exist"));
  EXPECT_THAT(after(Op::atomic, [](Node& node) { node.scope = Id::none; }),
              HasSubstr("it names another scope"));
  EXPECT_THAT(after(Op::atomic, [](Node& node) { node.op = Op::check; }),
              HasSubstr("only a lowered kernel can hold it"));

  KernelData sized_late = *sound;
  sized_late.symbols[SymbolId{0}].extents = sized_late.axes;
  EXPECT_THAT(message_of<Error>([&] { verify(sized_late); }),
              HasSubstr("at symbol 'a': its extents must be integers from before the launch"));
}

}  // namespace
}  // namespace fetchop::test
