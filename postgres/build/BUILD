load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "build",
    test_deps = ["//postgres/testing"],
    deps = [
        "//postgres/patch",
        "//profiles:profile",
        "//proto:target",
    ],
)
