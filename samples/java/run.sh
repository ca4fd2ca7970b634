#!/bin/sh
# A script that starts Java, which starts a second Java, which uses OpenCL.
here=$(dirname "$0")
java -cp "$here:${JNA_JAR:-/usr/share/java/jna.jar}" Starter "$@"
