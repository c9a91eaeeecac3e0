load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "generate",
    test_deps = ["//profiles"],
    deps = [
        "//profiles:profile",
        "//verifier/scenario",
        "@conda//:rapidcheck",
    ],
)
