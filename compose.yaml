# Serves the zoo's trained models: docker compose up
# Serves one of your exports:     MODELS=./serving/NAME MOUNT=/models/NAME docker compose up
services:
  serving:
    # .ci/run opens the exports in this version of TensorFlow.
    image: tensorflow/serving:2.20.0
    platform: linux/amd64 # The only one that the image is built for.
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - ${MODELS:-./savedmodels}:${MOUNT:-/models}:ro
    command:
      - --model_config_file=${MOUNT:-/models}/models.config
      - --enable_batching
      - --batching_parameters_file=${MOUNT:-/models}/batching.config
