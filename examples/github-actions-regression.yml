# A regression run for a repository of your own. Save it there as .github/workflows/regression.yml.
#
# It filters inputs/ and compares the results with expected/, which you made with the same command.
# Set two variables of the repository: GPUIMG_REPOSITORY, the OWNER/NAME of your copy of gpuimg, and
# GPUIMG_COMMIT, the whole hash of the commit to use. A private copy also needs checkout's `token`.
name: regression

on: [push, pull_request]

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - uses: actions/checkout@v4

      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.GPUIMG_REPOSITORY }}
          ref: ${{ vars.GPUIMG_COMMIT }}
          path: gpuimg

      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: gpuimg-${{ vars.GPUIMG_COMMIT }}

      - name: Build gpuimg
        run: gpuimg/scripts/run --version

      - name: Run the job
        run: >
          gpuimg/build/gpuimg convolve inputs/ --kernel gaussian:2 --backend cpu
          -o results/ --report verdict/times.json

      # On another machine, a value near a half may round the other way. Any larger difference,
      # and any missing or extra file, gives exit status 1 and so fails the run.
      - name: Compare with the expected results
        run: >
          gpuimg/build/gpuimg compare results/ expected/ --atol 1
          --junit verdict/compare.xml --diff verdict/differences/

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: verdict
          path: verdict/
