load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "bench",
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//postgres/cluster",
        "//profiles:cell_group",
        "//profiles:profile",
        "//verifier/verdict",
        "@conda//:re2",
    ],
)
