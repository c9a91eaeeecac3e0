# bazel/folder.bzl says which folder may use which.

exports_files(["docs/names.md"])
