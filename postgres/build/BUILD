load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "build",
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//postgres/patch",
        "//profiles:profile",
        "//proto:target",
        "@conda//:re2",
    ],
)
