load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "testing",
    testonly = True,
    deps = [
        "//postgres/cluster",
        "//profiles",
        "//proto:finding",
    ],
)
