from keras_capsmlc.cli.main import run

run()
