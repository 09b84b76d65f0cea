# frozen_string_literal: true

Rails.application.routes.draw do
  resources :orders, only: %i[index create]
  post 'optional', to: 'orders#optional'
  post 'by-hand', to: 'orders#by_hand'
  post 'forgetful', to: 'orders#forgetful'
end
