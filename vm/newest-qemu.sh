#!/bin/sh
# Unpacks the QEMU of Debian unstable and its libraries into the folder $1, and
# installs nothing. $1/bin/qemu-system-x86_64 then runs it.
set -eu
# shellcheck disable=SC2016 # apt's own variable
mirror=${ENGAGE_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Identifier: Packages' 'Label: Debian' | head -n 1)}
rm -rf "$1"
mkdir -p "$1/bin" "$1/apt/lists/partial" "$1/apt/archives/partial"
cd "$1/apt"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror unstable main" >sources.list
apart() {
	apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Dir::State::Lists="$PWD/lists" \
		-o Dir::State::Status=/dev/null -o Dir::Cache="$PWD" -o APT::Sandbox::User=root "$@"
}
apart update
apart install --download-only --no-install-recommends qemu-system-x86
for package in archives/*.deb; do
	dpkg-deb --extract "$package" ..
done
cd ..
rm -r apt

libraries=$PWD/usr/lib/x86_64-linux-gnu
install /dev/stdin bin/qemu-system-x86_64 <<SCRIPT
#!/usr/bin/sh
exec $libraries/ld-linux-x86-64.so.2 --library-path $libraries $PWD/usr/bin/qemu-system-x86_64 -L $PWD/usr/share/qemu -L $PWD/usr/share/seabios "\$@"
SCRIPT
bin/qemu-system-x86_64 --version
