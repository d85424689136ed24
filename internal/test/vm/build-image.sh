#!/usr/bin/env bash
# Usage: build-image.sh OUTPUT_DIRECTORY
# Writes vmlinuz and root.img: a minimal Debian with systemd, of the same release
# and from the same apt mirror as this machine. Needs root.
set -euo pipefail
output_directory=$(realpath -m "$1")
packages=systemd-sysv,dbus,libpam-systemd,dbus-user-session,polkitd,procps,libnss-extrausers

# shellcheck disable=SC2016 # apt expands these fields.
read -r mirror codename < <(apt-get indextargets --format '$(REPO_URI) $(CODENAME)' 'Origin: Debian' 'Label: Debian' | sort -k2) || {
	echo 'no Debian mirror is configured; run apt-get update on a Debian machine' >&2
	exit 1
}

mkdir -p "$(dirname "$output_directory")"
staging=$(mktemp -d "$output_directory.XXXXXX")
trap 'rm -rf --one-file-system "$staging"' EXIT
cd "$staging"
mkdir output

# The cloud kernel has NVMe, ext4 and the serial port built in, so it boots with no initrd and no modules.
apt-get download "$(apt-cache depends linux-image-cloud-amd64 | awk '$1 == "Depends:" { print $2; exit }')"
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >output/vmlinuz

debootstrap --variant=minbase --include="$packages" "$codename" root "$mirror"
echo vm >root/etc/hostname
echo LANG=C.UTF-8 >root/etc/default/locale
chroot root useradd --create-home --shell /bin/bash --uid 1000 alice
chroot root useradd --create-home --shell /bin/bash --uid 1001 bob
rm -rf root/var/cache/apt root/var/lib/apt/lists root/usr/share/{doc,locale,man}/*
mke2fs -q -t ext4 -E lazy_itable_init=0 -d root output/root.img 1G
mv -T output "$output_directory"
