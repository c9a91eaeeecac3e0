load("//bazel:folder.bzl", "cc_folder")

# The service rules on merged and cancelled runs by the same function.
cc_folder(
    name = "verdict",
    also_for = ["server"],
    copts = ["-O0"],
    deps = [
        "//base",
        "//proto:job",
    ],
)
