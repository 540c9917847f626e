#!/usr/bin/env bash
# Builds, tests and measures fetchop. It needs GCC 16 and CMake 4.4. On Debian and Ubuntu it
# installs whatever else is missing.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<'TEXT'
usage: ./do COMMAND

  build           build the library and the tool, which lands at build/bin/fetchop
  demo [FILE]     show a kernel and its generated code, and run it on a file
  test [ARG...]   build and run the tests; arguments go to ctest
  quick [ARG...]  the same for the device-free tests and a sample of the rest, in about a minute
  bench [ARG...]  run the benchmark; see ./do bench --help
  lint            check formatting and run clang-tidy
  format          format the sources in place
  bundle          pack the tool and the benchmark for a GPU machine, in build/fetchop-bundle
  package         build a user's program against an install, a .deb and a git URL
  systems         build with the newest fmt and Boost, and with libc++
  sanitize        run tests under the address, undefined-behaviour and thread sanitizers
  fuzz [SECONDS]  fuzz the .fop and .npy readers, for ten minutes by default
  soak            make a million mixed launches, and check that memory stays flat
  drivers         run the self-test and the device tests on PoCL 7.1 and Intel's CPU runtime

JOBS=N runs that many compilers or tests at once, in place of one for each core.
TEXT
}

llvm=22
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
build_packages=(ninja-build libboost-dev libfmt-dev libfast-float-dev libxxhash-dev
  libcli11-dev ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd libclblast-dev)
engine_packages=(libtbb-dev libstarpu-dev libopenmpi-dev openmpi-bin pkg-config)
# mesa-opencl-icd also brings libclc, which the NVIDIA test links.
test_packages=(libgtest-dev libgmock-dev mesa-opencl-icd "clang-$llvm" locales)
lint_packages=("clang-format-$llvm" "clang-tidy-$llvm" "libomp-$llvm-dev")

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

need() {
  if ! command -v apt-get >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

is_packaged() {
  command -v apt-get >/dev/null || return
  # Containers often come without apt's lists.
  [[ $(apt-get indextargets) ]] || as_root apt-get update -qq
  [[ $(apt-cache madison "$1") ]]
}

need_micromamba() {
  command -v micromamba >/dev/null && return
  echo "./do $command needs micromamba, to install packages from conda-forge" >&2
  exit 1
}

tree=build

# Options stay set in build/, so one command does not undo another's work. The speed lies in the
# generated kernels, so -O3 would only make the build longer.
configure() {
  local first=()
  [[ -f $tree/CMakeCache.txt ]] ||
    first=(-G Ninja "-DFETCHOP_STRICT=${CI:-OFF}" "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG")
  cmake -S . -B "$tree" --log-level=WARNING "${first[@]}" "$@" >/dev/null
}

compile() { cmake --build "$tree" -j "$jobs" --target "$@" >&2; }

sources() {
  find expr codegen runtime operators adapters tools examples bench tests \
    \( -name '*.[ch]pp' -o -name '*.cu' \) | sort
}

build() {
  need "${build_packages[@]}"
  configure
  compile fetchop
}

# The tests assemble the code for NVIDIA. Without the CUDA toolkit, ptxas comes from NVIDIA's wheel.
need_for_tests() {
  need "${build_packages[@]}" "${engine_packages[@]}" "${test_packages[@]}"
  # Mesa picks the release of libclc, and the test needs a clang that is no older.
  local libclc
  libclc=$(dpkg-query -W -f '${Depends}' mesa-opencl-icd 2>/dev/null | grep -oP 'libclc-\K\d+') || true
  ((${libclc:-0} <= llvm)) || need "clang-$libclc"
  if ! command -v oclgrind >/dev/null && is_packaged oclgrind; then need oclgrind; fi
  PATH=$PATH:$PWD/build/ptxas/nvidia/cuda_nvcc/bin
  command -v ptxas >/dev/null && return
  need python3-pip
  echo "Installing ptxas in build/ptxas" >&2
  python3 -m pip install -q --target build/ptxas nvidia-cuda-nvcc-cu12
}

build_everything() {
  need_for_tests
  configure -DFETCHOP_TESTS=ON -DFETCHOP_BENCH=ON
  compile all
}

run_tests() {
  local status=0
  ctest --test-dir build -j "$jobs" --output-on-failure "$@" || status=$?
  command -v oclgrind >/dev/null ||
    echo "This system has no Oclgrind, so the oclgrind.* tests were left out."
  return $status
}

demo() {
  local file=${1:-build/bin/fetchop} kernel=examples/byte_counts.fop
  build
  local run=(build/bin/fetchop run "$kernel" --raw "bytes=$file" --repeat 20)
  local inspect=("$kernel" --raw "bytes=$file" --device "$(default_device)")
  heading "The kernel, $kernel"
  cat "$kernel"
  heading "The OpenCL C that fetchop generates for this machine"
  build/bin/fetchop dump "${inspect[@]}"
  heading "Why"
  build/bin/fetchop explain "${inspect[@]}"
  heading "The result on $file"
  local tuned direct
  tuned=$("${run[@]}")
  direct=$("${run[@]}" --strategy direct)
  sed '$d' <<<"$tuned"
  LC_ALL=C awk -v tuned="${tuned##* }" -v direct="${direct##* }" 'BEGIN {
    printf "\n%.3f ms, against %.3f ms with every atomic as written: a speed-up of %.1fx\n",
      tuned, direct, direct / tuned }'
}

heading() { printf '\n== %s\n\n' "$1"; }

default_device() { build/bin/fetchop devices | sed -n 's/^\([0-9]*\):.*, the default$/\1/p'; }

lint() {
  need_for_tests
  need "${lint_packages[@]}"
  configure -DFETCHOP_TESTS=ON -DFETCHOP_BENCH=ON
  sources | xargs "clang-format-$llvm" --dry-run --Werror
  # The files in tests/misuse are meant not to compile.
  sources | grep '\.cpp$' | grep -v '^tests/misuse/' |
    xargs -P "$jobs" -n 1 "clang-tidy-$llvm" -p build --quiet \
      --extra-arg=-Wno-unknown-warning-option 2> >(grep -v 'warnings\? generated' >&2)
  echo "lint: clean"
}

bundle() {
  need "${build_packages[@]}"
  # The engines would bring their own libraries along, and the other machine has another CPU.
  tree=build/for-bundle
  configure -DFETCHOP_BENCH=ON -DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON -DFETCHOP_HAS_MARCH_NATIVE=OFF
  compile fetchop fetchop_bench
  local folder=build/fetchop-bundle
  rm -rf "$folder"
  mkdir -p "$folder"/{bin,lib,examples,peers}
  install -s "$tree"/bin/fetchop{,_bench} "$folder/bin"
  # The C library stays the machine's own, since its GPU driver needs that one.
  ldd "$folder"/bin/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ { print $3 }' |
    sort -u | xargs cp -L -t "$folder/lib"
  cp examples/*.fop "$folder/examples"
  cp bench/peers/*.{cl,cu,py} "$folder/peers"
  install bench/run_bundle "$folder/run"
  du -sh "$folder"
}

# Each driver gets an environment of its own, since their LLVM versions clash.
drivers() {
  need_micromamba
  build_everything
  local driver prefix program
  for driver in pocl=7.1 intel-opencl-rt; do
    prefix=$PWD/build/drivers/${driver%=*}
    [[ -d $prefix ]] || micromamba create -q -y -p "$prefix" -c conda-forge "$driver"
    heading "$driver"
    local inside=(env FETCHOP_CACHE=off "OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors"
      "LD_PRELOAD=$prefix/lib/libstdc++.so.6")
    "${inside[@]}" build/bin/fetchop selftest
    "${inside[@]}" build/bin/fetchop selftest --target gpu
    # A vendor's target uses the subgroups and float atomics that pass their probes.
    "${inside[@]}" build/bin/fetchop selftest --target intel
    for program in {runtime,operators,random}_tests; do
      "${inside[@]}" "build/bin/$program" --gtest_brief=1
    done
  done
}

package() {
  need "${build_packages[@]}" "${engine_packages[@]}" "clang-$llvm" git dpkg-dev file
  tests/package/run "clang++-$llvm"
}

systems() {
  need_micromamba
  need ninja-build
  local work=$PWD/build/systems
  [[ -d $work/conda/conda-meta ]] ||
    micromamba create -q -y -p "$work/conda" -c conda-forge gxx clangxx libcxx-devel fmt \
      libboost-devel fast_float xxhash cli11 ocl-icd opencl-headers clhpp clblast
  tests/systems/run "$work/conda" "$work" "$jobs"
}

# Builds some programs in a tree of their own, with a sanitizer's flags.
instrument() {
  need_for_tests
  need "libclang-rt-$llvm-dev" "llvm-$llvm"
  tree=build/$1
  configure -DFETCHOP_TESTS=ON "-DCMAKE_CXX_COMPILER=clang++-$llvm" \
    "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -gline-tables-only -fno-sanitize-recover=all -fsanitize=$2"
  compile "${@:3}"
}

sanitize() {
  export FETCHOP_CACHE=off FETCHOP_DEVICE=Portable OCL_ICD_VENDORS=pocl.icd
  export LSAN_OPTIONS=suppressions=$PWD/tests/driver_leaks.txt:print_suppressions=0
  local program programs=({expr,codegen,runtime,operators,random,tools}_tests)
  instrument address address,undefined "${programs[@]}"
  # Sanitizers hold freed memory back, and make frames larger than a small stack allows.
  for program in "${programs[@]}"; do
    "$tree/bin/$program" --gtest_brief=1 --gtest_filter='-*Soak*:*MillionDeep*:AtomicCounts*'
  done
  programs=({expr,runtime,operators}_tests)
  instrument thread thread "${programs[@]}"
  for program in "${programs[@]}"; do
    TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1 "$tree/bin/$program" \
      --gtest_brief=1 --gtest_filter='Host*:*Threads*:*Callback*:*OutOfOrder*'
  done
  echo "sanitize: clean"
}

fuzz() {
  build
  instrument fuzz fuzzer-no-link,address,undefined fuzz_fop fuzz_npy
  mkdir -p "$tree"/{fop,npy}
  cp examples/*.fop tests/fuzz/*.fop "$tree/fop"
  build/bin/fetchop run examples/tally.fop 'keys=[0]' 'weights=[1]' limit=0 bins=2 \
    --save "sums=$tree/npy/sums.npy" --save "heavy=$tree/npy/heavy.npy" >/dev/null
  printf '%s\n' fop npy | xargs -P "$jobs" -I {} env "$tree/bin/fuzz_{}" "$tree/{}" -timeout=20 \
    "-max_total_time=${1:-600}" "-artifact_prefix=$tree/{}-" -verbosity=0 -print_funcs=0 \
    -print_final_stats=1
}

soak() {
  build_everything
  FETCHOP_CACHE=off FETCHOP_SOAK=1000000 build/bin/runtime_tests --gtest_filter='*Soak*'
}

command=${1:-}
shift || true
case $command in
  build | lint | bundle | drivers | package | systems | sanitize | soak) "$command" ;;
  demo | fuzz) "$command" "$@" ;;
  test)
    build_everything
    run_tests "$@"
    ;;
  quick)
    need_for_tests
    configure -DFETCHOP_TESTS=ON
    compile quick_tests
    run_tests -C Quick -L quick "$@"
    ;;
  bench)
    need "${build_packages[@]}" "${engine_packages[@]}"
    configure -DFETCHOP_BENCH=ON
    compile fetchop_bench
    build/bin/fetchop_bench "$@"
    ;;
  format)
    need "clang-format-$llvm"
    sources | xargs "clang-format-$llvm" -i
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac
