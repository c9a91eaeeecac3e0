# bazel/folder.bzl says which folder may use which.
