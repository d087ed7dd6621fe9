# shellcheck shell=bash
# What the scripts in this folder share. deploy/package.mk runs them from the top of the source,
# with VERSION and ARCH set.
set -euo pipefail
shopt -s inherit_errexit
umask 022
export LC_ALL=C
unset TAR_OPTIONS GZIP

die() { printf '%s: %s\n' "$0" "$*" >&2; exit 1; }
made() { printf '  PACK  %s\n' "$*"; }
sha256() { sha256sum <"$1" | cut -c1-64; }

: "${VERSION:?run this through make}" "${ARCH:?run this through make}"

# The root of the system whose libraries the programs use, if it is not this one. The paths that the
# functions below take and print are that system's own.
SYSROOT=${SYSROOT:-}

# Prints GNU's name for an architecture, which the names of its cross tools begin with.
triplet_of() {
    case $1 in
    amd64) echo x86_64-linux-gnu ;;
    arm64) echo aarch64-linux-gnu ;;
    *) die "\"$1\" cannot be built for here; ARCHS takes amd64 and arm64" ;;
    esac
}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The time of everything that is packed: the last commit's, which a source tarball carries on.
if [[ -z ${SOURCE_DATE_EPOCH:-} ]]; then
    [[ -e .git ]] && SOURCE_DATE_EPOCH=$(git log -1 --format=%ct 2>/dev/null) ||
        SOURCE_DATE_EPOCH=$(stat -c %Y Makefile)
fi
[[ $SOURCE_DATE_EPOCH =~ ^[0-9]+$ ]] ||
    die "SOURCE_DATE_EPOCH is \"$SOURCE_DATE_EPOCH\"; give a number of seconds since 1970"

# pack TAR_ARGUMENT...: writes a tar stream that depends only on names, contents and execute bits.
pack() {
    tar --create --format=gnu --sort=name --mtime="@$SOURCE_DATE_EPOCH" --hard-dereference \
        --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX,a-s "$@"
}

compress() { gzip --no-name; }

# publish FILE TARGET: a run that fails leaves no half of TARGET.
publish() {
    install -D -m 644 "$1" "$2.part"
    mv "$2.part" "$2"
    made "$2"
}

# copy_program PROGRAM TARGET: the build ID goes, because it depends on the folder of the build.
copy_program() {
    mkdir -p "${2%/*}"
    "${STRIP:-strip}" --remove-section=.note.gnu.build-id -o "$2" "$1"
    chmod 755 "$2"
}

# Prints the loader that these programs name.
loader_of() { _linked "$@" | awk '$1 ~ /^\// && $2 ~ /^\(/ { print $1 }' | sort -u; }

# Prints the shared libraries that these programs load, and the parts of glibc that ldd does not show:
# those that look up host names before 2.34, and those that the canary's GPU driver needs.
libraries_of() {
    local libraries extra
    libraries=$(_linked "$@" | awk '$2 == "=>" { print $3 }' | sort -u)
    for extra in lib{nss_files,nss_dns,resolv,dl}.so.2 libm.so.6 libpthread.so.0 librt.so.1; do
        extra=$(dirname "$(grep '/libc\.so\.6$' <<<"$libraries")")/$extra
        [[ ! -e $SYSROOT$extra ]] || libraries+=$'\n'$extra
    done
    sort -u <<<"$libraries"
}

# What ldd would print, which cannot run the loader of another architecture.
_foreign_ldd() {
    local folder loader name files=("$@") i
    local -A seen=()
    folder=/lib/$(triplet_of "$ARCH")
    loader=$(readelf --program-headers "$@" | sed -n 's/.*interpreter: \(.*\)]/\1/p' | sort -u)
    echo "$loader ()"
    seen[${loader##*/}]=1
    for ((i = 0; i < ${#files[@]}; i++)); do
        for name in $(readelf --dynamic "${files[i]}" | sed -n 's/.*(NEEDED).*\[\(.*\)]/\1/p'); do
            [[ -z ${seen[$name]:-} ]] || continue
            seen[$name]=1
            files+=("$SYSROOT$folder/$name")
            [[ -e ${files[-1]} ]] && echo "$name => $folder/$name" || echo "$name => not found"
        done
    done
}

_linked() {
    local listing lister=ldd
    [[ -z $SYSROOT ]] || lister=_foreign_ldd
    listing=$($lister "$@" 2>/dev/null) || true # ldd fails for a static program
    [[ $listing == *libc.so.6* ]] || die "$* must be linked to glibc, dynamically"
    ! grep 'not found' <<<"$listing" >&2 || die "a library of $* is missing"
    echo "$listing"
}

query_packages() { dpkg-query --admindir="$SYSROOT/var/lib/dpkg" "$@"; }

# Prints the Debian packages that own these files, or nothing on another system. A file is known to
# dpkg either under /usr or not.
packages_of() {
    local file names=()
    command -v dpkg-query >/dev/null || return 0
    for file; do
        file=$(realpath "$SYSROOT$file")
        file=${file#"$SYSROOT"}
        names+=("$file" "${file#/usr}")
    done
    { query_packages --search "${names[@]}" 2>/dev/null || true; } |
        sed -n '/^[^ ]*: /s/: .*//p' | sort -u
}

# copy_licences FOLDER PACKAGE...: the libraries may only be passed on with these.
copy_licences() {
    local folder=$1 package
    shift
    for package in "${@%%:*}"; do
        [[ ! -e $SYSROOT/usr/share/doc/$package/copyright ]] ||
            install -D -m 644 "$SYSROOT/usr/share/doc/$package/copyright" "$folder/$package/copyright"
    done
    (($# == 0)) || cp -rL /usr/share/common-licenses "$folder/"
}
