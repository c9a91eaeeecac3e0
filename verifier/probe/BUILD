load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "probe",
    test_deps = ["//profiles"],
    deps = [
        "//verifier/trial",
        "//verifier/verdict",
    ],
)
