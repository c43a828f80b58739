#!/bin/sh
# Installs the last commit outside the checkout, in every way that users do, and runs a coupled job
# from each installation.
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$checkout" source
url=file://$work/source
examples=$work/source/examples
# The builds share their dependencies, and keep them for the next check.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$checkout/target}"

step() { printf '\n== %s\n' "$*"; }

# couple COUPLET RESULT COMMAND COMMAND: runs an atmosphere and an ocean, whose log must have RESULT.
couple() {
    cat >job.toml <<END
[run]
name = "check-install-$$"
[component.air]
command = [$3]
tasks = 2
[component.sea]
command = [$4]
END
    "$1" run job.toml
    grep "$2" logs/sea.0.log
    rm -r logs
}

# A day at 20 W/(m2 K) takes 50 m of water from 288 K this far toward air at 290 K.
warmed='mean temperature: 288.016'

step "make install, with plain compiler lines"
make -C source install PREFIX="$work/prefix"
couplet=$work/prefix/bin/couplet
flags=$(PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig pkg-config --cflags --libs couplet)
# shellcheck disable=SC2086 # The flags are separate words.
cc "$examples/atmosphere.c" -o atmosphere $flags && gfortran "$examples/ocean.f90" -o ocean $flags
couple "$couplet" "$warmed" '"./atmosphere"' '"./ocean"'

step "a CMake project"
cmake -S "$examples" -B cmake -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build cmake
couple "$couplet" "$warmed" '"cmake/atmosphere"' '"cmake/ocean"'

step "cargo install from a git URL"
cargo install --locked --git "$url" --root from-git couplet
couple from-git/bin/couplet "$warmed" '"./atmosphere"' '"./ocean"'

step "cargo install from the packages"
(cd source && cargo package --no-verify -p couplet-shm-layout -p couplet-numerics \
    -p couplet-namcouple -p couplet --target-dir "$work/packed")
for package in packed/package/*.crate; do tar xzf "$package"; done
mv couplet-shm-layout-* layout
mv couplet-numerics-* numerics
mv couplet-namcouple-* namcouple
mv couplet-[0-9]* package
unpublished=$work/unpublished.toml
cat >"$unpublished" <<END
[patch.crates-io]
couplet-shm-layout.path = '$work/layout'
couplet-numerics.path = '$work/numerics'
couplet-namcouple.path = '$work/namcouple'
END
cargo install --path package --config "$unpublished" --root from-package
from-package/bin/couplet demo --out demo
test -s demo/demo.png

step "a crate that depends on the library alone"
cargo new --quiet --vcs none model
cp "$examples/pair.rs" model/src/main.rs
echo "couplet = { path = '$work/package', default-features = false }" >>model/Cargo.toml
cargo install --path model --config "$unpublished" --root from-crate
ldd from-crate/bin/model >libraries
if grep netcdf libraries; then exit 1; fi
couple "$couplet" 'the sea is at 10.[0-9]* degC' '"from-crate/bin/model"' '"from-crate/bin/model"'

step "pip install of a wheel"
python3 -m venv from-wheel
from-wheel/bin/pip wheel --quiet --no-deps --wheel-dir wheels ./source
from-wheel/bin/pip install --quiet wheels/pycouplet-*.whl
couple "$couplet" "$warmed" '"./atmosphere"' "'from-wheel/bin/python', '$examples/ocean.py'"
from-wheel/bin/python - <<END
import couplet, numpy
weights = "$work/source/tests/components/released-1/weights.nc"
squares = numpy.arange(32.0).reshape(4, 8) ** 2
expected = (squares[::2, ::2] + squares[1::2, ::2]) / 2
assert (couplet.Regridder("r8x4", "r4x2", weights=weights)(squares) == expected).all()
END

step "pip install from a git URL"
python3 -m venv from-url
from-url/bin/pip install --quiet "git+$url"
couple "$couplet" "$warmed" '"./atmosphere"' "'from-url/bin/python', '$examples/ocean.py'"

step "Every installation ran its job."
