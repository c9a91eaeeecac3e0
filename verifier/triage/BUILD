load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "triage",
    copts = ["-O0"],
    test_deps = ["//profiles"],
    deps = [
        "//verifier/compare",
        "//verifier/probe",
        "//verifier/repro",
        "//verifier/shrink",
        "//verifier/verdict",
    ],
)
