#!/bin/sh
# Unpacks Debian's examples of OASIS3-MCT into the given folder, for the tests. They are in a package
# of documentation, which a slim system installs without its files.
set -eu

[ ! -d "$1" ] || exit 0
mkdir -p "$1.part"
(cd "$1.part" && apt-get download -qq liboasis3-doc && dpkg -x liboasis3-doc_*.deb .)
mv "$1.part" "$1"
