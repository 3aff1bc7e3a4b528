#!/bin/sh
# See to the Linux system libraries that Qt needs and its wheels do not bring, and to a font.
# As root on Debian or its kin, install what is missing. Otherwise print the command that would.
set -eu

[ "$(uname -s)" = Linux ] || exit 0

# What `ldd` shows that PySide6's widgets and its xcb and offscreen plugins load directly, each
# with its Debian package.
LIBRARIES='
libEGL.so.1 libegl1
libGL.so.1 libgl1
libX11-xcb.so.1 libx11-xcb1
libX11.so.6 libx11-6
libdbus-1.so.3 libdbus-1-3
libfontconfig.so.1 libfontconfig1
libfreetype.so.6 libfreetype6
libglib-2.0.so.0 libglib2.0-0
libxcb-cursor.so.0 libxcb-cursor0
libxcb-icccm.so.4 libxcb-icccm4
libxcb-image.so.0 libxcb-image0
libxcb-keysyms.so.1 libxcb-keysyms1
libxcb-randr.so.0 libxcb-randr0
libxcb-render-util.so.0 libxcb-render-util0
libxcb-render.so.0 libxcb-render0
libxcb-shape.so.0 libxcb-shape0
libxcb-shm.so.0 libxcb-shm0
libxcb-sync.so.1 libxcb-sync1
libxcb-util.so.1 libxcb-util1
libxcb-xfixes.so.0 libxcb-xfixes0
libxcb-xkb.so.1 libxcb-xkb1
libxcb.so.1 libxcb1
libxkbcommon-x11.so.0 libxkbcommon-x11-0
libxkbcommon.so.0 libxkbcommon0
libzstd.so.1 libzstd1
'

# Debian keeps ldconfig off an ordinary user's PATH.
installed=$(PATH="$PATH:/usr/sbin:/sbin" ldconfig -p 2>/dev/null || true)
missing=$(echo "$LIBRARIES" | while read -r library package; do
    case $installed in
        *"$library"*) ;;
        *) printf ' %s' "$package" ;;
    esac
done)
[ -n "$(find /usr/share/fonts -name '*.[ot]tf' -print -quit 2>/dev/null)" ] ||
    missing="$missing fonts-dejavu-core"
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "Installing for Qt:$missing"
    # One unreachable source fails the update, though the others may have all that is needed.
    apt-get update -qq || true
    # shellcheck disable=SC2086  # one word for each package
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
else
    # Not a failure: under Wayland, or with libraries kept elsewhere, the window opens anyway.
    cat >&2 <<MESSAGE
Qt needs system packages that seem to be missing. On Debian or Ubuntu, run:

    sudo apt-get update && sudo apt-get install$missing

On another Linux, install its packages for the same libraries.
MESSAGE
fi
